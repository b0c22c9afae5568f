# A toolchain file for the compiler of conda-forge that CC and CXX name. Nothing of the building system is
# found: only that compiler's glibc, and the libraries in CMAKE_PREFIX_PATH.
set(CMAKE_SYSTEM_NAME Linux)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR $ENV{CC})

execute_process(COMMAND $ENV{CC} -print-sysroot OUTPUT_VARIABLE sysroot OUTPUT_STRIP_TRAILING_WHITESPACE)
set(CMAKE_FIND_ROOT_PATH ${CMAKE_PREFIX_PATH} ${sysroot})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()

# A system with that glibc has too old a libstdc++, so each library and program holds the parts that it uses.
set(CMAKE_CXX_FLAGS_INIT "-ffunction-sections -fdata-sections")
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-pthread -static-libstdc++ -Wl,--gc-sections,--exclude-libs,ALL,--as-needed")
endforeach()
