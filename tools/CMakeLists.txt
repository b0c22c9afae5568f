file(GLOB sources CONFIGURE_DEPENDS common/files/*.cpp)
add_library(ocellus_files STATIC)
add_sources(ocellus_files ${sources})
target_link_libraries(ocellus_files PUBLIC ocellus_import_static
  PRIVATE JPEG::JPEG PNG::PNG TIFF::TIFF ${OCELLUS_WEBP_DEMUX} ${OCELLUS_WEBP} ${OCELLUS_STB})

file(GLOB sources CONFIGURE_DEPENDS common/*.cpp common/video/*.cpp)
add_library(ocellus_cli STATIC)
add_sources(ocellus_cli ${sources})
target_link_libraries(ocellus_cli PUBLIC ocellus_files PRIVATE CLI11::CLI11)

add_executable(convert-model convert_model/main.cpp convert_model/calibration.cpp)
target_link_libraries(convert-model PRIVATE ocellus_cli)

file(GLOB sources CONFIGURE_DEPENDS run_model/*.cpp)
add_executable(run-model)
add_sources(run-model ${sources})
target_link_libraries(run-model PRIVATE ocellus_cli nlohmann_json::nlohmann_json)

# For tools/dev cross-check.
add_executable(kernel-source EXCLUDE_FROM_ALL cross_check/main.cpp cross_check/devices.cpp)
target_link_libraries(kernel-source PRIVATE ocellus_cli nlohmann_json::nlohmann_json)

if(SKBUILD)
  install(TARGETS run-model convert-model DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS run-model convert-model)
endif()
