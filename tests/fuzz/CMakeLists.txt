add_executable(fuzz main.cpp targets.cpp)
target_link_libraries(fuzz PRIVATE ocellus_files)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
foreach(format ocel onnx tflite json npy y4m)
  add_custom_command(TARGET fuzz POST_BUILD WORKING_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
                     COMMAND ${CMAKE_COMMAND} -E create_symlink fuzz fuzz-${format})
endforeach()
