cmake_minimum_required(VERSION 3.22)
project(pipeline CXX)

find_package(ocellus REQUIRED)
add_executable(pipeline pipeline.cpp)
target_link_libraries(pipeline PRIVATE ocellus::ocellus)
