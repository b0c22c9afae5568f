file(GLOB_RECURSE sources CONFIGURE_DEPENDS base/*.cpp primitives/*.cpp interpreter/*.cpp)
list(FILTER sources EXCLUDE REGEX /${OCELLUS_OTHER_SYSTEM}/[^/]*$)
set(simd ${CMAKE_CURRENT_SOURCE_DIR}/interpreter/vector/simd.cpp)
list(REMOVE_ITEM sources ${simd})
add_sources(ocellus_hot_objects ${sources})
target_link_libraries(ocellus_hot_objects PRIVATE ${OCELLUS_XXHASH} spdlog::spdlog_header_only ${OCELLUS_SYSTEM_LIBRARIES})
target_include_directories(ocellus_hot_objects SYSTEM PRIVATE ${OCELLUS_HIGHWAY_HEADERS})
# Highway includes it again for each instruction set. Its lanes are read as floats and as integers, and it is
# optimised in every build, since its loops are unusable otherwise.
target_sources(ocellus_hot_objects PRIVATE ${simd})
set_source_files_properties(${simd} TARGET_DIRECTORY ocellus_hot_objects PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS "-O2;-fno-strict-aliasing")
# Its loops over pixels need the vectoriser.
set_source_files_properties(interpreter/pyramid.cpp TARGET_DIRECTORY ocellus_hot_objects PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS "-O2;-ftree-vectorize")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS model/*.cpp ops/*.cpp regions/*.cpp lower/*.cpp builder/*.cpp planner/*.cpp)
add_sources(ocellus_objects ${sources})
target_include_directories(ocellus_internal SYSTEM INTERFACE ${OCELLUS_XXHASH_HEADERS} ${OCELLUS_FLATBUFFERS_HEADERS})

if(OCELLUS_BUILD_TOOLS)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS import/*.cpp)
  add_sources(ocellus_import_objects ${sources})
  target_include_directories(ocellus_import_objects SYSTEM PUBLIC ${OCELLUS_GEMMLOWP})
  add_dependencies(ocellus_import_objects ocellus_tflite_schema)
  target_link_libraries(ocellus_import_objects
    PRIVATE ${OCELLUS_FLATBUFFERS} ${OCELLUS_MINIZIP} ocellus_onnx_schema nlohmann_json::nlohmann_json)
endif()
