file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
target_sources(ocellus PRIVATE ${sources})
target_include_directories(ocellus PUBLIC include)
target_link_libraries(ocellus PRIVATE PkgConfig::xxhash spdlog::spdlog)
