#!/bin/bash
# What users get. From the tarball (with jemalloc) and from a git clone (without), the library
# installs into a prefix, and the program in tests/ship/ builds against it through pkg-config and CMake.
# shellcheck source=tests/tap.sh
. "$(dirname "$0")/tap.sh"

if [[ $CFLAGS == *-fsanitize* ]]; then
    echo "1..0 # SKIP it makes its own builds, which the plain run covers"
    exit
fi
for tool in cmake c++; do
    command -v $tool >/dev/null || { echo "1..0 # SKIP no $tool" && exit; }
done
unset MAKEFLAGS MAKELEVEL MFLAGS CFLAGS CXXFLAGS TESTS
jobs=-j$(nproc)

unpack_tarball() {
    make -C "$top_builddir" dist-gzip distdir=ship-test &&
        mv "$top_builddir/ship-test.tar.gz" "$scratch" && mkdir "$scratch/tarball" &&
        tar -xf "$scratch/ship-test.tar.gz" -C "$scratch/tarball" --strip-components 1
}

clone() {
    git clone "file://$top_srcdir" "$scratch/clone" && cd "$scratch/clone" && autoreconf -fi
}

# scripts/demo and scripts/test start with configure_build, which refuses a tree configured in place.
leaves_the_clone_usable() {
    cd "$scratch/clone" && ! git status --porcelain | grep . &&
        env -u PKG_CONFIG_PATH bash -ec '. scripts/common.sh && configure_build plain "$@"' - "${quickly[@]}" &&
        ! git status --porcelain | grep .
}

tarball_has_every_tracked_file() {
    git -C "$top_srcdir" ls-files | grep -v '^\.git' | (cd "$scratch/tarball" && xargs ls >/dev/null)
}

# A pkg-config that does not find the module named in $HIDDEN.
cat >"$scratch/pkg-config" <<'SCRIPT'
#!/bin/sh
case " $* " in *" ${HIDDEN:-nothing} "*) exit 1 ;; esac
exec pkg-config "$@"
SCRIPT
chmod +x "$scratch/pkg-config"

# One cache, sh and no optimizing save time.
quickly=(--cache-file="$scratch/cache" --disable-dependency-tracking CFLAGS=-O0 PKG_CONFIG="$scratch/pkg-config")
export CONFIG_SHELL=/bin/sh

# run_configure SOURCE OPTION...: where the README does it.
run_configure() {
    cd "$scratch/$1" && rm -rf build/release && mkdir -p build/release && cd build/release &&
        env -u PKG_CONFIG_PATH ../../configure "${quickly[@]}" "${@:2}"
}

# install_library SOURCE OPTION...
install_library() {
    run_configure "$@" --prefix="$prefix" && make "$jobs" install-libLTLIBRARIES install-data
}

installs_the_manual() {
    diff -r -x '*~' -x '.*' "$scratch/$1/docs" "$prefix/share/doc/wisp/docs" &&
        cmp "$scratch/$1/README.md" "$prefix/share/doc/wisp/README.md"
}

uninstalls_the_manual() {
    make -C "$scratch/clone/build/release" uninstall-local && ! find "$prefix/share/doc" -not -type d | grep .
}

build_with_make() {
    cp -r "$top_srcdir/tests/ship" "$outside" && chmod -R u+w "$outside" &&
        make "$jobs" -C "$outside" -f outside.mk
}

# build_with_cmake FOLDER OPTION...
build_with_cmake() {
    cmake -S "$outside" -B "$outside/$1" -DCMAKE_PREFIX_PATH="$prefix" "${@:2}" && make "$jobs" -C "$outside/$1"
}

# cmake_protects FOLDER FLAG: every file was compiled with the flag.
cmake_protects() {
    grep '"command"' "$outside/$1/compile_commands.json" >"$scratch/commands" &&
        ! grep -v -e "$2" "$scratch/commands"
}

check_cmake() {
    check "$1: CMake builds against it" build_with_cmake shared
    check "$1: CMake protects against hidden pointers" cmake_protects shared '-fno-ivopts\|-disable-lsr'
    if command -v clang++ >/dev/null; then
        local -x CC=clang CXX=clang++
    fi
    check "$1: CMake links it statically" build_with_cmake static -Dwisp_USE_STATIC_LIBS=ON
    [ "$CC" != clang ] || check "$1: CMake gives clang its own flags" cmake_protects static -disable-lsr
    local programs=(c cxx)
    [ ! -e "$prefix/lib/libwisp-json.a" ] || programs+=(json)
    for program in "${programs[@]/#/shared/}" "${programs[@]/#/static/}"; do
        check "$1: CMake's $program runs" works LD_LIBRARY_PATH="$prefix/lib" "$outside/$program"
    done
}

# works [VARIABLE=VALUE...] PROGRAM...
works() {
    env "$@" | tee /dev/stderr | grep -qx works && [ "${PIPESTATUS[0]}" -eq 0 ]
}

# defines_only_wisp_symbols NM_ARGUMENT...
defines_only_wisp_symbols() {
    nm --defined-only --extern-only "$@" | awk 'NF == 3 { print $3 }' >"$scratch/symbols"
    # Every user of sys/sdt.h shares the one hidden, weak symbol _.stapsdt.base.
    grep -qx wisp_heap_create "$scratch/symbols" &&
        ! grep -Ev '^(wisp_|_\.stapsdt\.base$)' "$scratch/symbols"
}

# check_install SOURCE OPTION...
check_install() {
    prefix=$scratch/$1-prefix
    outside=$scratch/$1-outside
    export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
    check "$1: installs" install_library "$@"
    check "$1: installs the manual" installs_the_manual "$1"
    check "$1: libwisp.so exports only wisp_ symbols" defines_only_wisp_symbols -D "$prefix/lib/libwisp.so.0"
    check "$1: libwisp.a defines only wisp_ symbols" defines_only_wisp_symbols "$prefix/lib/libwisp.a"
    check "$1: make builds against it" build_with_make
    check_cmake "$1"
    for program in c cxx; do
        check "$1: $program-shared runs" works LD_LIBRARY_PATH="$prefix/lib" "$outside/$program-shared"
        check "$1: $program-static runs" works "$outside/$program-static"
    done
    check "$1: a C program with a C++ library runs" works LD_LIBRARY_PATH="$prefix/lib" "$outside/mixed"
}

# loads_module [VARIABLE=VALUE...]
loads_module() {
    works LD_LIBRARY_PATH="$prefix/lib" "$@" "$outside/host" "$outside/module.so"
}

loads_module_in_a_linked_host() {
    # shellcheck disable=SC2046 # a list of flags
    "${CC%% *}" -o "$outside/linked-host" "$outside/host.c" -Wl,--no-as-needed $(pkg-config --libs wisp) &&
        works LD_LIBRARY_PATH="$prefix/lib" "$outside/linked-host" "$outside/module.so"
}

installs_the_programs_and_every_header() {
    local header staged
    staged=$scratch/staged$(cd "$top_builddir" && echo @prefix@ | ./config.status -q --file=-)
    make -C "$top_builddir" install DESTDIR="$scratch/staged" || return
    for header in "$top_srcdir"/include/{wisp.h*,wisp/*.h,wisp/cxx/*}; do
        ls "$staged/${header#"$top_srcdir"/}" || return
    done
    ls "$staged/bin/wisp-stress" || return
    [ ! -e "$top_builddir/bench/wisp-bench" ] || ls "$staged/bin/wisp-bench"
}

# names_the_package MODULE PACKAGE
names_the_package() {
    ! HIDDEN=$1 run_configure tarball 2>"$scratch/error" && grep "install the package $2" "$scratch/error"
}

check "make install stages the programs and every header" installs_the_programs_and_every_header
check "make dist makes a tarball" unpack_tarball
check_install tarball --with-jemalloc="$WITH_JEMALLOC"
check "configure names libck-dev if it is missing" names_the_package ck libck-dev
check "configure names libjemalloc-dev if it is missing" names_the_package jemalloc libjemalloc-dev
if [ "$WITH_JEMALLOC" = yes ]; then
    check "a module loads if wisp is preloaded" loads_module LD_PRELOAD=libwisp.so.0
    check "a module loads if the host links wisp" loads_module_in_a_linked_host
    check "a module loads if there is static TLS to spare" \
        loads_module GLIBC_TUNABLES=glibc.rtld.optional_static_tls=16384
fi

if [ "$(git -C "$top_srcdir" rev-parse --show-toplevel 2>/dev/null)" = "$(realpath "$top_srcdir")" ]; then
    check "the tarball has every tracked file" tarball_has_every_tracked_file
    check "a clone generates its configure" clone
    check_install clone --without-jemalloc
    check "a module loads without jemalloc" loads_module
    check "the install leaves git status clean, and the scripts can build" leaves_the_clone_usable
    check "make uninstall removes the manual" uninstalls_the_manual
else
    skip "a clone installs" "the source is not a git repository"
fi
tap_done
