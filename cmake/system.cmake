# How Linux and Windows differ for the build. graph/base/system has how they differ for the code.
if(WIN32)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    message(FATAL_ERROR "Ocellus needs GCC 13 or later for Windows: 12 does not read a path's text as UTF-8")
  endif()
  set(OCELLUS_OTHER_SYSTEM linux)
  set(OCELLUS_SYSTEM_LIBRARIES shlwapi)
  # Windows finds a DLL beside the file that needs it, so the wheel has all its binaries in one folder.
  set(OCELLUS_LIBRARY_FOLDER ${CMAKE_INSTALL_BINDIR})
  set(OCELLUS_COMMANDS_FOLDER ocellus)
  set(CMAKE_SHARED_LIBRARY_PREFIX "")
  set(CMAKE_SHARED_MODULE_PREFIX "")
  # A batch has more sections than a plain object file holds.
  add_compile_options(-Wa,-mbig-obj)
  add_compile_definitions(_WIN32_WINNT=0x0A00)
else()
  set(OCELLUS_OTHER_SYSTEM windows)
  set(OCELLUS_SYSTEM_LIBRARIES ${CMAKE_DL_LIBS})
  set(OCELLUS_LIBRARY_FOLDER ${CMAKE_INSTALL_LIBDIR})
  set(OCELLUS_COMMANDS_FOLDER ocellus_commands)
endif()

# export_only(TARGET MAP): the library exports what that version script lists.
function(export_only target map)
  target_link_options(${target} PRIVATE LINKER:--version-script=${map})
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${map})
  if(WIN32)
    target_link_options(${target} PRIVATE LINKER:--export-all-symbols)
  else()
    # The thread pool's workers and a driver's threads outlive a dlclose, so the library stays mapped.
    # On Windows it pins itself.
    target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  endif()
endfunction()

# link_as_module(TARGET): it shares no C++ with its caller, so on Windows it needs none of MinGW's DLLs.
function(link_as_module target)
  if(WIN32)
    target_link_options(${target} PRIVATE -static)
  endif()
endfunction()

# link_as_program(TARGET): likewise, with the stack that Linux gives.
function(link_as_program target)
  link_as_module(${target})
  if(WIN32)
    target_link_options(${target} PRIVATE LINKER:--stack,8388608)
  endif()
endfunction()
