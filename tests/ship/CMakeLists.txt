cmake_minimum_required(VERSION 3.13)
project(outside C CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(PkgConfig REQUIRED)
pkg_check_modules(WISP REQUIRED IMPORTED_TARGET wisp)

add_executable(c-shared main.c item.c)
add_executable(cxx-shared main.cpp item.c)
foreach(program c-shared cxx-shared)
    target_link_libraries(${program} PkgConfig::WISP)
endforeach()

# Only wisp is static here; outside.mk links the whole program statically.
list(TRANSFORM WISP_STATIC_LDFLAGS REPLACE "^-lwisp$" "-l:libwisp.a")
add_executable(c-static main.c item.c)
add_executable(cxx-static main.cpp item.c)
foreach(program c-static cxx-static)
    target_compile_options(${program} PRIVATE ${WISP_STATIC_CFLAGS})
    target_link_libraries(${program} ${WISP_STATIC_LDFLAGS})
endforeach()
