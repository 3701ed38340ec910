# shellcheck shell=bash disable=SC2034,SC2154
# The ways in which scripts/test builds and runs the suite. Source it after common.sh.

# Those of CI come first.
modes=(plain plain-concurrent asan tsan tsan-concurrent verify torture torture-concurrent asan-concurrent
    clang clang-asan clang-tsan musl arm64 valgrind O0 O3-lto clang-O0 clang-O3-lto)

# Unpacks Debian's arm64 libraries into a folder: a multiarch install would remove the amd64 ones.
make_arm64_sysroot() {
    local sysroot=$1 package
    [ ! -f "$sysroot/done" ] || return 0
    say "unpacking arm64 libraries into ${sysroot#"$root"/}"
    mkdir -p "$sysroot/apt/lists/partial"
    : >"$sysroot/apt/status"
    local apt=(env -C "$sysroot/apt" apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o Dir::State::lists="$sysroot/apt/lists" -o Dir::State::status="$sysroot/apt/status"
        -o Dir::Cache="$sysroot/apt")
    quietly "${apt[@]}" update
    quietly "${apt[@]}" download libck-dev libck0 libjemalloc-dev libjemalloc2 libyajl-dev \
        libyajl2 libstdc++6 libgcc-s1 libc6
    for package in "$sysroot"/apt/*.deb; do
        dpkg-deb -x "$package" "$sysroot"
    done
    touch "$sysroot/done"
}

# musl-gcc sees only musl. This folder lends it the kernel's headers, ck's, which are all of ck that
# wisp uses, and Debian's yajl, with the few calls that it expects of glibc.
make_musl_sysroot() {
    local sysroot=$1 triplet
    [ ! -f "$sysroot/done" ] || return 0
    triplet=$(gcc -print-multiarch)
    mkdir -p "$sysroot/include" "$sysroot/pkgconfig"
    ln -sf /usr/include/{linux,asm-generic,"$triplet"/asm,ck_*.h,gcc,spinlock,yajl} "$sysroot/include"
    cp "/usr/lib/$triplet/libyajl_s.a" "$sysroot/libyajl.a"
    quietly musl-gcc -c -o "$sysroot/fortify.o" "$root/tests/guest/musl_fortify.c"
    quietly ar r "$sysroot/libyajl.a" "$sysroot/fortify.o"
    printf 'Name: ck\nDescription: headers\nVersion: 0\n' >"$sysroot/pkgconfig/ck.pc"
    printf 'Name: yajl\nDescription: static\nVersion: %s\nLibs: -L%s -lyajl\n' \
        "$(pkg-config --modversion yajl)" "$sysroot" >"$sysroot/pkgconfig/yajl.pc"
    touch "$sysroot/done"
}

# select_mode MODE: configures its build, and sets $build, $programs_only and the tests' environment.
select_mode() {
    if [[ $1 == *-concurrent ]]; then
        select_mode "${1%-concurrent}"
        export WISP_OPTIONS=${WISP_OPTIONS:+$WISP_OPTIONS,}concurrent=1
        # These test the build and the headers, or choose their marking modes themselves.
        left_out='^(abi/|bench/|models/|tests/(ship|headers|released|hidden/|guest/linking|core/rejections|cxx/(comp|rej)))'
        return
    fi
    local folder=$1 flags='' groups=(build test) options=()
    programs_only=yes
    case $1 in
    plain) programs_only= ;;
    verify) folder=plain && export WISP_OPTIONS=verify=1 ;;
    torture) folder=plain && export WISP_OPTIONS=verify=1,torture=5000 ;;
    asan | tsan | clang-asan | clang-tsan)
        if [[ $1 == clang* ]]; then only=tests/cxx/; else programs_only=; fi
        flags="-O1 -g1 -fno-omit-frame-pointer -fsanitize=thread"
        [[ $1 == *tsan ]] || flags="${flags/thread/address,undefined} -fno-sanitize-recover=all"
        export ASAN_OPTIONS=detect_stack_use_after_return=1${ASAN_OPTIONS:+:$ASAN_OPTIONS}
        options=(--without-jemalloc) # it would hide off-heap faults
        ;;
    valgrind)
        flags="-O2 -g1"
        groups+=(valgrind)
        options=(--without-jemalloc --disable-shared)
        export WISP_TEST_RUNNER="valgrind -q --fair-sched=yes --error-exitcode=99"
        ;;
    O0 | clang-O0) flags="-O0 -g1" ;;
    O3-lto | clang-O3-lto) flags="-O3 -g1 -flto" ;;
    clang) flags="-O2 -g1" ;;
    arm64)
        local sysroot=$root/build/arm64-sysroot
        local libraries=$sysroot/usr/lib/aarch64-linux-gnu
        flags="-O2 -g1"
        groups+=(arm64)
        make_arm64_sysroot "$sysroot"
        options=(--host=aarch64-linux-gnu --disable-shared CXX=no PKG_CONFIG=pkg-config
            PKG_CONFIG_LIBDIR="$libraries/pkgconfig" LDFLAGS="-L$libraries -Wl,-rpath-link,$libraries")
        export PKG_CONFIG_SYSROOT_DIR=$sysroot
        export WISP_OPTIONS=reserve_bytes=2G # qemu takes seconds to map 64 GiB
        WISP_TEST_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu"
        export WISP_TEST_RUNNER+=" -E LD_LIBRARY_PATH=$libraries -E GCONV_PATH=$libraries/gconv"
        ;;
    musl)
        local sysroot=$root/build/musl-sysroot
        flags="-O2 -g1"
        install_packages "${groups[@]}" musl
        make_musl_sysroot "$sysroot"
        options=(--without-jemalloc --disable-shared CC=musl-gcc CXX=no
            CPPFLAGS="-isystem $sysroot/include" PKG_CONFIG_LIBDIR="$sysroot/pkgconfig")
        ;;
    *) die "unknown mode '$1': use one of ${modes[*]}" ;;
    esac
    [[ $1 != clang* ]] || { options+=(CC=clang CXX=clang++) && groups+=(clang); }
    [ -z "$flags" ] || options+=(--disable-bench CFLAGS="$flags" CXXFLAGS="$flags")
    # The static library is left to tests/ship.sh, which halves the compiling here.
    [[ ${options[*]} == *--disable-shared* ]] || options+=(--disable-static)
    [ -z "${WISP_WERROR:-}" ] || options+=(--enable-werror)
    install_packages "${groups[@]}"
    configure_build "$folder" "${options[@]}"
}

# run_every_mode NAME...
run_every_mode() {
    local each log passed=0 failed=0 summary=()
    log=$(mktemp)
    for each in "${modes[@]}"; do
        echo "== $each"
        "$root/scripts/test" --mode "$each" "$@" 2>&1 | tee "$log" | grep -v '^PASS: ' || true
        [[ $(tail -n 1 "$log") =~ ^([0-9]+)\ passed,\ ([0-9]+)\ failed$ ]] || BASH_REMATCH=('' 0 1)
        passed=$((passed + BASH_REMATCH[1])) failed=$((failed + BASH_REMATCH[2]))
        summary+=("$each: ${BASH_REMATCH[2]} of $((BASH_REMATCH[1] + BASH_REMATCH[2])) failed")
    done
    rm "$log"
    echo "== mutations"
    if "$root/scripts/mutate"; then passed=$((passed + 1)); else failed=$((failed + 1)); fi
    printf '%s\n' "${summary[@]}" "$passed passed, $failed failed"
    [ "$failed" -eq 0 ]
}
