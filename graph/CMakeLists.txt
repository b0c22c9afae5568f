file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
target_sources(ocellus_objects PRIVATE ${sources})
target_include_directories(ocellus_objects SYSTEM PUBLIC ${OCELLUS_XXHASH_HEADERS} ${OCELLUS_FLATBUFFERS_HEADERS})
target_link_libraries(ocellus_objects PRIVATE ${OCELLUS_XXHASH} spdlog::spdlog)
