add_ocellus_library(ocellus_import tools/import)
add_library(ocellus::import ALIAS ocellus_import)
set_target_properties(ocellus_import PROPERTIES EXPORT_NAME import)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS import/*.cpp)
add_sources_in_batches(ocellus_import_objects ${sources})
add_dependencies(ocellus_import_objects ocellus_tflite_schema)
# The shared library so gets its own hidden copy of the graph's code, which the runtime does not export.
target_link_libraries(ocellus_import_objects
  PUBLIC ocellus_static
  PRIVATE ${OCELLUS_FLATBUFFERS} ocellus_onnx_schema nlohmann_json::nlohmann_json)
target_link_libraries(ocellus_import INTERFACE ocellus)

file(GLOB sources CONFIGURE_DEPENDS files/*.cpp)
add_library(ocellus_files STATIC)
add_sources_in_batches(ocellus_files ${sources})
target_link_libraries(ocellus_files PUBLIC ocellus_import_static PRIVATE JPEG::JPEG PNG::PNG)

file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
add_library(ocellus_cli STATIC ${sources})
target_link_libraries(ocellus_cli PUBLIC ocellus_files PRIVATE CLI11::CLI11)

add_executable(convert-model convert_model/main.cpp)
target_link_libraries(convert-model PRIVATE ocellus_cli)

file(GLOB sources CONFIGURE_DEPENDS run_model/*.cpp)
add_executable(run-model)
add_sources_in_batches(run-model ${sources})
target_link_libraries(run-model PRIVATE ocellus_cli nlohmann_json::nlohmann_json)

if(SKBUILD)
  install(TARGETS run-model convert-model DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS run-model convert-model)
endif()
