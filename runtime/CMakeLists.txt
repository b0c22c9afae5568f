file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(ocellus PRIVATE ${sources})
target_include_directories(ocellus PUBLIC include)
