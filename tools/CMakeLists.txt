find_library(FLATBUFFERS_LIBRARY flatbuffers REQUIRED)
find_package(CLI11 REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS import/*.cpp)
add_library(ocellus_import ${sources})
add_dependencies(ocellus_import ocellus_tflite_schema)
add_library(ocellus::import ALIAS ocellus_import)
target_include_directories(ocellus_import PUBLIC import/include)
target_link_libraries(ocellus_import
  PUBLIC ocellus
  PRIVATE ocellus_internal ${FLATBUFFERS_LIBRARY} ocellus_onnx_schema nlohmann_json::nlohmann_json)

file(GLOB sources CONFIGURE_DEPENDS files/*.cpp)
add_library(ocellus_files STATIC ${sources})
target_link_libraries(ocellus_files PUBLIC ocellus_import ocellus_internal PRIVATE JPEG::JPEG PNG::PNG)

file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
add_library(ocellus_cli STATIC ${sources})
target_link_libraries(ocellus_cli PUBLIC ocellus_files PRIVATE CLI11::CLI11)
target_compile_definitions(ocellus_cli PRIVATE OCELLUS_VERSION="${PROJECT_VERSION}")

add_executable(convert-model convert_model/main.cpp)
target_link_libraries(convert-model PRIVATE ocellus_cli)

file(GLOB sources CONFIGURE_DEPENDS run_model/*.cpp)
add_executable(run-model ${sources})
target_link_libraries(run-model PRIVATE ocellus_cli nlohmann_json::nlohmann_json)
