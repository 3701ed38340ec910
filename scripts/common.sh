# shellcheck shell=bash
# What the scripts share: installing packages, and building under build/. Source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
jobs=$(nproc)

say() {
    echo "${0##*/}: $*" >&2
}

die() {
    say "$@"
    exit 2
}

# usage: prints the comment at the top of the running script.
usage() {
    sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
}

# install_packages GROUP...: installs what is missing of those groups in scripts/packages.
install_packages() {
    local package wanted missing=() as_root=()
    mapfile -t wanted < <(awk -v groups=" $* " \
        'index(groups, " " $1 " ") { for (i = 2; i <= NF; i++) if (!seen[$i]++) print $i }' \
        "$root/scripts/packages")
    [ -z "${WISP_NO_INSTALL:-}" ] || return 0
    if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
        say "this system has no apt. It needs its own forms of these Debian packages: ${wanted[*]}"
        return 0
    fi
    for package in "${wanted[@]}"; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    if [ "$(id -u)" -ne 0 ]; then
        command -v sudo >/dev/null ||
            die "as root, run: apt-get install ${missing[*]} (or set WISP_NO_INSTALL=1 to go on without)"
        as_root=(sudo)
    fi
    say "installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
    "${apt[@]}" update >&2 || say "apt-get update failed; trying the lists at hand"
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null ||
        die "could not install: ${missing[*]}"
}

# quietly COMMAND...: shows the command's output only if it fails, and then exits.
quietly() {
    local output
    output=$("$@" 2>&1) && return 0
    echo "$output" >&2
    die "failed: $*"
}

# configure_build NAME OPTION...: configures build/NAME, unless that was done with the same options
# and packages. Sets $build to the folder.
configure_build() {
    build=$root/build/$1
    shift
    [ ! -f "$root/config.status" ] ||
        die "the source folder is configured in place: run 'make distclean' there first"
    if [ ! -x "$root/configure" ] || [ ! -f "$root/Makefile.in" ] || [ ! -f "$root/build-aux/depcomp" ]; then
        say "generating configure"
        quietly autoreconf -fi "$root"
    fi
    local settings
    settings="$* ${CC:-} ${CFLAGS:-} $([ -n "${WISP_NO_INSTALL:-}" ] || dpkg-query -W 2>/dev/null | cksum)"
    [ ! -f "$build/Makefile" ] || [ "$settings" != "$(cat "$build/settings" 2>/dev/null)" ] || return 0
    say "configuring ${build#"$root"/}"
    rm -rf "$build"
    mkdir -p "$build"
    quietly env -C "$build" ../../configure "$@"
    echo "$settings" >"$build/settings"
}

# build_targets TARGET...: makes them in $build.
build_targets() {
    say "building in ${build#"$root"/}"
    quietly make -s -C "$build" -j"$jobs" "$@"
}
