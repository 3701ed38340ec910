#!/bin/bash
# The plugin example, and what a plugin directory refuses.
# shellcheck source=tests/tap.sh
. "$(dirname "$0")/../tap.sh"

example=$top_builddir/examples/plugin
plugins=$scratch/plugins
mkdir "$plugins"
if [ ! -e "$example/.libs/shapes.so" ]; then
    skip "plugins" "this build has no shared libraries"
    tap_done
    exit
fi
cp "$example/.libs/shapes.so" "$plugins/"
cp "$example/.libs/shapes.so" "$scratch/outside.so"
ln -s ../outside.so "$plugins/link.so"
echo text >"$plugins/text.so"

# says PATH WORDS
says() {
    local output
    output=$("$example/wisp-shapes" "$plugins" "$1" 2>&1)
    [[ $output == *"$2"* ]] || { echo "$output" && return 1; }
}

check "a type from the registry" says Square "Square has area 4.00"
check "a type from a plugin" says "plugins/shapes#Circle" "Circle has area 12.57"
check "a type of another base" says "plugins/shapes#Palette" "does not inherit from Shape"
check "a missing type" says "plugins/shapes#Blob" "no such part"
check "a missing plugin" says "plugins/none#Circle" "No such file"
check "a path out of the directory" says "plugins/../outside#Circle" "as a name"
check "a link out of the directory" says "plugins/link#Circle" "leads out of"
check "a file that is no library" says "plugins/text#Circle" "text.so"
check "a prefix that is not mounted" says "other/shapes#Circle" "no loader is mounted"
tap_done
