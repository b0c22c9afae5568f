file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_sources_in_batches(ocellus_objects ${sources})
target_include_directories(ocellus_objects SYSTEM PUBLIC ${OCELLUS_XXHASH_HEADERS} ${OCELLUS_FLATBUFFERS_HEADERS})
target_link_libraries(ocellus_objects PRIVATE ${OCELLUS_XXHASH} spdlog::spdlog)
