file(GLOB sources CONFIGURE_DEPENDS common/files/*.cpp)
add_library(ocellus_files STATIC)
add_sources(ocellus_files ${sources})
target_link_libraries(ocellus_files PUBLIC ocellus_media_static)

file(GLOB sources CONFIGURE_DEPENDS common/*.cpp common/video/*.cpp)
add_library(ocellus_cli STATIC)
add_sources(ocellus_cli ${sources})
target_link_libraries(ocellus_cli PUBLIC ocellus_files PRIVATE CLI11::CLI11)

file(GLOB sources CONFIGURE_DEPENDS convert_model/*.cpp run_model/*.cpp)
list(FILTER sources EXCLUDE REGEX /main.cpp$)
add_library(ocellus_commands STATIC)
add_sources(ocellus_commands ${sources})
target_link_libraries(ocellus_commands PUBLIC ocellus_cli PRIVATE nlohmann_json::nlohmann_json)

compile_as_cold(ocellus_cli ocellus_commands)

add_executable(convert-model convert_model/main.cpp)
add_executable(run-model run_model/main.cpp)
add_executable(ocellus-commands EXCLUDE_FROM_ALL wheel/main.cpp)
foreach(program convert-model run-model ocellus-commands)
  target_link_libraries(${program} PRIVATE ocellus_commands)
  link_as_program(${program})
endforeach()

# For tools/dev cross-check.
add_executable(kernel-source EXCLUDE_FROM_ALL cross_check/main.cpp cross_check/devices.cpp)
target_link_libraries(kernel-source PRIVATE ocellus_cli nlohmann_json::nlohmann_json)

if(SKBUILD)
  install(TARGETS ocellus-commands DESTINATION ${OCELLUS_COMMANDS_FOLDER})
else()
  install(TARGETS run-model convert-model)
endif()
