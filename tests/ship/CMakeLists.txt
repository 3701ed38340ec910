cmake_minimum_required(VERSION 3.15)
project(outside C CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(wisp 0.2 REQUIRED)

# With wisp_USE_STATIC_LIBS only wisp is static; outside.mk links the whole program statically.
add_executable(c main.c item.c)
add_executable(cxx main.cpp item.c)
foreach(program c cxx)
    target_link_libraries(${program} wisp::wisp)
endforeach()

if(TARGET wisp::json)
    add_executable(json json.c item.c)
    target_link_libraries(json wisp::json)
endif()
