file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_sources_in_batches(ocellus_objects ${sources})
set_source_files_properties(version.cpp TARGET_DIRECTORY ocellus_objects
                            PROPERTIES COMPILE_DEFINITIONS OCELLUS_VERSION="${PROJECT_VERSION}")
