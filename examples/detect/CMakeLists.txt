cmake_minimum_required(VERSION 3.22)
project(detect CXX)

find_package(ocellus REQUIRED)
add_executable(detect detect.cpp)
target_link_libraries(detect PRIVATE ocellus::ocellus)
