file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(ocellus_objects PRIVATE ${sources})
