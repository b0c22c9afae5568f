file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(ocellus_objects PRIVATE ${sources})
set_source_files_properties(version.cpp TARGET_DIRECTORY ocellus_objects
                            PROPERTIES COMPILE_DEFINITIONS OCELLUS_VERSION="${PROJECT_VERSION}")
