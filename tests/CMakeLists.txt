find_package(GTest REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp fuzz/targets.cpp)
list(FILTER sources EXCLUDE REGEX /${OCELLUS_OTHER_SYSTEM}/[^/]*$)
add_executable(ocellus-tests)
add_sources(ocellus-tests ${sources})
target_link_libraries(ocellus-tests PRIVATE ocellus_files GTest::gtest ${CMAKE_DL_LIBS})
link_as_program(ocellus-tests)
# The test driver is an application's use of OpenCL: it links the loader, and sees none of the library's
# macros. The library finds its functions by their names.
target_link_libraries(ocellus-tests PRIVATE OpenCL::OpenCL)
set_source_files_properties(support/test_driver.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON
  COMPILE_DEFINITIONS "CL_HPP_TARGET_OPENCL_VERSION=120;CL_HPP_MINIMUM_OPENCL_VERSION=120")
if(WIN32)
  export_only(ocellus-tests ${CMAKE_CURRENT_SOURCE_DIR}/support/windows/test_driver.map)
else()
  target_link_options(ocellus-tests PRIVATE LINKER:--export-dynamic-symbol=cl*)
endif()
target_compile_definitions(ocellus-tests PRIVATE
  OCELLUS_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}" OCELLUS_BUILD_DIR="${PROJECT_BINARY_DIR}")
# The tests spend their time in the library, so optimising them only slows the build.
target_compile_options(ocellus-tests PRIVATE -O0)
target_precompile_headers(ocellus-tests PRIVATE ${OCELLUS_COMMON_HEADERS} <gtest/gtest.h>)

add_executable(static-session runtime/static_session.cpp)
target_link_libraries(static-session PRIVATE ocellus::import)
add_dependencies(static-session ocellus-compiler)

# Built elsewhere, and named here so that they are linted.
add_library(example OBJECT EXCLUDE_FROM_ALL ../examples/detect/detect.cpp ../examples/detect_c/detect.c
            ../examples/pipeline/pipeline.cpp fuzz/main.cpp)
set_target_properties(example PROPERTIES UNITY_BUILD OFF)
target_link_libraries(example PRIVATE ocellus_files)
if(OCELLUS_ONNXRUNTIME_HEADERS)
  target_sources(example PRIVATE ../examples/onnxruntime/classify.cpp)
  target_include_directories(example SYSTEM PRIVATE ${OCELLUS_ONNXRUNTIME_HEADERS})
endif()
add_test(NAME static-session COMMAND static-session ${CMAKE_CURRENT_SOURCE_DIR}/runtime/double.json)

# A few processes rather than one for each test: starting an OpenCL compiler takes a second.
foreach(shard RANGE 3)
  add_test(NAME tests-${shard} COMMAND ocellus-tests --gtest_brief=1
           --gtest_output=xml:${PROJECT_BINARY_DIR}/reports/shard-${shard}.xml)
  set_tests_properties(tests-${shard} PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=4;GTEST_SHARD_INDEX=${shard}")
endforeach()

if(OCELLUS_SANITISERS)
  foreach(suites "Session.*:CApi.*:ThreadPool.*:Team.*:Host.Networks*:Host.Convolutions*:Threads.*:Log.*:LifeCycle.SessionsOnTwo*" "Transfers.*:Application.*:Cache.*:StoredPlans.Every*:StoredPlans.ADamaged*")
    string(REGEX MATCH "^[A-Za-z]+" name ${suites})
    add_test(NAME sanitised-${name} COMMAND ocellus-tests --gtest_brief=1 --gtest_filter=${suites})
    set_tests_properties(sanitised-${name} PROPERTIES
      ENVIRONMENT LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/leaks.supp)
  endforeach()
endif()

find_program(OCLGRIND oclgrind)
if(OCLGRIND)
  # Unoptimised, since the simulator cannot run all that its own optimiser emits.
  add_test(NAME oclgrind COMMAND ${OCLGRIND} --build-options -cl-opt-disable --data-races --check-api
           $<TARGET_FILE:ocellus-tests> --gtest_filter=*Simulated* --gtest_brief=1)
  add_test(NAME static-session-on-oclgrind COMMAND ${OCLGRIND} $<TARGET_FILE:static-session>
           ${CMAKE_CURRENT_SOURCE_DIR}/runtime/double.json)
  # Its search for races knows no order between work-groups, so a work queue runs without that.
  add_test(NAME oclgrind-work-queue COMMAND ${OCLGRIND} --build-options -cl-opt-disable --compute-units 3
           $<TARGET_FILE:ocellus-tests> --gtest_filter=WorkQueue.* --gtest_brief=1)
  # Oclgrind reports a fault and carries on.
  set_tests_properties(oclgrind oclgrind-work-queue PROPERTIES
    FAIL_REGULAR_EXPRESSION "Invalid (read|write)|data race|divergence|Oclgrind - |FATAL|Unaligned|SKIPPED")
endif()
