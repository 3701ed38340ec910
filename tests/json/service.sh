#!/bin/bash
# The workers of examples/config see each good edit, and no faulty one.
# shellcheck disable=SC2016 # "$type" is JSON
# shellcheck source=tests/tap.sh
. "$(dirname "$0")/../tap.sh"

files=$scratch/files
cp -r "$top_srcdir/examples/config/files" "$files" && chmod -R u+w "$files"
mkfifo "$scratch/input"
"$top_builddir/examples/config/wisp-config-service" "$files" >"$scratch/output" 2>&1 <"$scratch/input" &
service=$!
exec 3>"$scratch/input"

# says COUNT TEXT: waits until that many lines have it.
says() {
    for _ in {1..1200}; do
        [ "$(grep -cF -- "$2" "$scratch/output")" -lt "$1" ] || return 0
        kill -0 "$service" || break
        sleep 0.05
    done
    cat "$scratch/output"
    return 1
}

check "every worker reads the config" says 3 "hello, 100 per second"
echo '{"$type": "Limits", "per_second": 250}' >"$files/limits.json"
check "an edit in place reaches every worker" says 3 "hello, 250 per second"
echo '{"$type": "Limits", "per_second": -1}' >"$files/limits.json"
check "a faulty edit is named" says 1 "limits.json: per_second: -1 is not from 0"
sed -i s/hello/welcome/ "$files/service.json"
check "a renamed file is read, beside the last good limits" says 3 "welcome, 250 per second"
exec 3>&-
wait "$service"
check "it ends cleanly" test $? -eq 0
check "no worker was ever without config" test "$(grep -c "not configured" "$scratch/output")" -eq 0
tap_done
