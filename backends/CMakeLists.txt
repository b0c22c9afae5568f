file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_sources_in_batches(ocellus_objects ${sources})
target_include_directories(ocellus_objects SYSTEM PUBLIC ${OCELLUS_OPENCL_HPP})
target_link_libraries(ocellus_objects PRIVATE OpenCL::OpenCL)

# Each kernel template becomes a string literal for the code generator to include.
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS *.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernels})
foreach(kernel IN LISTS kernels)
  cmake_path(GET kernel FILENAME name)
  file(READ ${kernel} text)
  file(CONFIGURE OUTPUT ${OCELLUS_GENERATED}/kernels/${name}.inc CONTENT "R\"cl(@text@)cl\"\n" @ONLY)
endforeach()
