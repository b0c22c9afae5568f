file(GLOB sources CONFIGURE_DEPENDS *.cpp quantise/*.cpp bindings/c/*.cpp)
add_sources(ocellus_objects ${sources})
set_source_files_properties(version.cpp TARGET_DIRECTORY ocellus_objects
                            PROPERTIES COMPILE_DEFINITIONS OCELLUS_VERSION="${PROJECT_VERSION}")

if(OCELLUS_BUILD_TOOLS)
  file(GLOB sources CONFIGURE_DEPENDS import/*.cpp import/detectors/*.cpp bindings/c/import/*.cpp)
  add_sources(ocellus_import_objects ${sources})
  add_subdirectory(media)
endif()

# The compiler process lies beside the libraries, which find it from their own place. In the wheel the
# commands' program serves, as it has the runtime already.
if(SKBUILD)
  set(compiler ../${OCELLUS_COMMANDS_FOLDER}/ocellus-commands${CMAKE_EXECUTABLE_SUFFIX})
else()
  set(compiler ocellus-compiler${CMAKE_EXECUTABLE_SUFFIX})
  add_executable(ocellus-compiler compiler/main.cpp)
  target_link_libraries(ocellus-compiler PRIVATE ocellus ocellus_internal)
  set_target_properties(ocellus-compiler PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:ocellus> INSTALL_RPATH $ORIGIN)
  install(TARGETS ocellus-compiler DESTINATION ${OCELLUS_LIBRARY_FOLDER})
endif()
set_source_files_properties(${PROJECT_SOURCE_DIR}/backends/opencl/driver/process/start.cpp
  TARGET_DIRECTORY ocellus_objects PROPERTIES COMPILE_DEFINITIONS OCELLUS_COMPILER_FROM_MODULE="${compiler}")
