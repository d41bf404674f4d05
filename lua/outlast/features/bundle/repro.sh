#!/usr/bin/env bash
set -u

usage() {
    cat <<'END'
Usage: repro.sh [OPTION...] [CHECKOUT]

Reruns failed tests without outlast. Each step runs in its own process, in the environment of the
original run. CHECKOUT is the folder with the tests. The default is their path in the original run.

  --list                  Print the steps, and run none.
  --step N                Run only this step. Repeatable.
  --all                   Run every test, and not just the examples of each kind of failure.
  --alone                 Leave out the tests that ran before a failure in its process.
  --include-quarantined   Also run the steps that wedged a GPU or crashed their host.
  --python PATH           The Python with pytest. Default: $PYTHON, else the run's, else python3.
  --gpus LIST             The GPUs to use, as in ROCR_VISIBLE_DEVICES. Default: the first.
  --keep NAME             Leave a variable as it is in this shell, such as PATH. Repeatable.

The exit status is 0 if every step passed. Otherwise it is the status of the first failed step: 1
for a failed test, 128+N for signal N, 124 for a hang. It is 125 if no step failed but a test was
skipped or could not be run, and 64 for wrong usage.
END
}

usage_error() {
    printf 'repro.sh: %s\n' "$1" >&2
    exit 64
}

bundle=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
given='' python=${PYTHON:-} gpus=${ROCR_VISIBLE_DEVICES:-} chosen=' ' kept=()
list='' all='' alone='' include_quarantined=''
while (($#)); do
    case $1 in
    --step | --python | --gpus | --keep) (($# > 1)) || usage_error "$1 needs a value" ;;
    esac
    case $1 in
    -h | --help) usage && exit ;;
    --list) list=1 ;;
    --all) all=1 ;;
    --alone) alone=1 ;;
    --include-quarantined) include_quarantined=1 ;;
    --step) chosen+="$2 " && shift ;;
    --python) python=$2 && shift ;;
    --gpus) gpus=$2 && shift ;;
    --keep) kept+=("$2") && shift ;;
    -*) usage_error "there is no option $1: see --help" ;;
    *)
        [[ -z $given ]] || usage_error "give one checkout, not two"
        given=$(CDPATH='' cd -- "$1" && pwd) || usage_error "there is no folder $1"
        ;;
    esac
    shift
done

read -r -d '' launcher <<'END'
{{launcher}}END

read -r -d '' driver <<'END'
{{driver}}END

trap 'exit 130' INT
verdicts=() worst=0 not_run=0
for number in $chosen; do
    [[ $number =~ ^[1-9][0-9]{0,8}$ ]] && ((number <= {{count}})) ||
        usage_error "there is no step $number: see --list"
done

# Pins the next process to $1 GPUs, as outlast does. HIP's list holds indexes into ROCr's list.
pin() {
    local tokens=() chosen='' counted='' index name
    IFS=, read -r -a tokens <<<"$gpus"
    for ((index = 0; index < $1; index++)); do
        chosen+=,${tokens[index]:-$index} counted+=,$index
    done
    [[ $pins == *ROCR* ]] || counted=$chosen
    for name in ${chosen:+$pins}; do
        [[ $name == ROCR* ]] && changes+=("=$name=${chosen#,}") || changes+=("=$name=${counted#,}")
    done
}

# run_pytest and run_cases run their tests in order, and return the last test's verdict.
run_pytest() {
    [[ -x $interpreter ]] || interpreter=python3
    interpreter=$(command -v "${python:-$interpreter}") ||
        usage_error "cannot find the Python interpreter: give its path with --python"
    [[ $interpreter == /* ]] || interpreter=$PWD/$interpreter
    printf '%s\0' "$@" | (cd -- "$directory" && exec "$interpreter" -I -c "$launcher" "$driver" \
        "$startup" "$seconds" "${#changes[@]}" "${changes[@]}" "${#script[@]}" \
        ${script[@]+"${script[@]}"} "$root" "${options[@]}")
}

# These print a framework's filter for the given tests.
filter_gtest() {
    local IFS=:
    printf '%s\n' "--gtest_filter=${*#*::}"
}

filter_catch2() {
    local name special
    for name in "${@#*::}"; do
        for special in '\' '"' , '[' ']' '~' '*'; do name=${name//"$special"/"\\$special"}; done
        printf '"%s"\n' "$name"
    done
}

# CTest runs the whole entry of a case, and the fixtures that it needs.
filter_ctest() {
    local name=${1#*::} special
    for special in '\' '[' ']' '^' '$' . '|' '(' ')' '?' '*' +; do
        name=${name//"$special"/"\\$special"}
    done
    printf '^(%s|%s)$' "${name% \#[0-9]*}" "${name%%::*}"
}

run_cases() {
    local unset=() set=(HSA_DISABLE_COREDUMP_ON_EXCEPTION=1) limit=(prlimit --core=1:)
    local change name each file case words proof log filter status began shares='' tests=("$@")
    if [[ " ${changes[*]} " == *" =HIP_SKIP_ABORT_ON_GPU_ERROR=1 "* ]]; then
        limit=(prlimit --core=0:)
    elif [[ $(ulimit -H -c) == 0 ]]; then
        set+=(HIP_SKIP_ABORT_ON_GPU_ERROR=0) limit=(env)
    fi
    for change in "${changes[@]}"; do
        name=${change:1}
        case $change in
        -*) for each in $(compgen -e); do [[ $each != $name ]] || unset+=(-u "$each"); done ;;
        =*) set=("$name" "${set[@]}") ;;
        +*) each=$(printenv "$name") && set+=("$name=$each") ;;
        esac
    done
    log=$(mktemp) && filter=$(mktemp) || return 125
    if [[ $framework == gtest || $framework == catch2 ]] && (($# > 1)); then
        shares=1 tests=("${tests[-1]}") # one process runs them all
        "filter_$framework" "$@" >"$filter"
    fi
    for each in "${tests[@]}"; do
        file=$root/${each%%::*} case=${each#*::} began=$SECONDS
        [[ -z $framework || -n $shares ]] || "filter_$framework" "$each" >"$filter"
        if [[ $each == *::* ]]; then testing; else listing; fi
        (
            cd -- "$directory" || exit 125
            timeout -k 3 "$seconds" "${limit[@]}" env ${unset[@]+"${unset[@]}"} "${set[@]}" \
                "$BASH" -c 'exec "$@"' - "${words[@]}" &
            trap 'kill -KILL -- "-$!" 2>/dev/null' EXIT
            wait "$!"
        ) 2>&1 | tee "$log"
        status=${PIPESTATUS[0]}
    done
    ((status != 124 || SECONDS - began >= seconds)) || status=1 # the test's own 124, not a hang
    [[ $status != "$skip_status" ]] || status=125
    # Catch2 3 exits with 4 if every case skipped. Both it and CTest have other statuses for a failure.
    [[ $framework != catch2 || $status != 4 ]] || grep -q FAILED "$log" || status=125
    [[ $framework != c* ]] || ((status == 0 || status >= 124)) || status=1
    if [[ -n $shares ]] && ((status > 0 && status < 124)); then
        [[ $framework == gtest ]] && name="[  FAILED  ] $case" || name=${case:0:60}
        grep -qF -- "$name" "$log" || ! grep -q 'FAILED' "$log" || status=125 # another test failed
    fi
    [[ -z $shares || $framework != gtest ]] || proof="[  PASSED  ] $# tests"
    for each in ${skip_texts[@]+"${skip_texts[@]}"}; do
        [[ $status != 0 ]] || ! grep -qF -- "$each" "$log" || status=125
    done
    [[ $status != 0 || -z $proof ]] || grep -qF -- "$proof" "$log" || status=125
    if [[ $status == 0 && -n $unjudged ]]; then
        echo "=== The test exited with 0, but its adapter decides the verdict from the output."
        echo "=== This script cannot do that, so read the output above."
        status=125
    fi
    rm -f "$log" "$filter"
    return "$status"
}

# Copies in the files that git did not track, unless the checkout already has them.
add_untracked() {
    local index path source
    for ((index = 0; index < ${#untracked[@]}; index += 2)); do
        path=$root/${untracked[index]} source=$bundle/${untracked[index + 1]}
        [[ ! -e $path && ! -L $path && -f $source ]] || continue
        mkdir -p -- "${path%/*}" && cp -- "$source" "$path" || usage_error "cannot create $path"
        printf '=== added %q, which git did not track\n' "$path"
    done
}

# step NUMBER KIND SETUP GPUS SECONDS EXPECTED PROCESS EARLIER TEST [SHOWN]
# PROCESS is an array of tests, of which the first EARLIER are run before TEST. SHOWN is the printed
# form of a TEST that has control characters or belongs to a variant.
step() {
    local number=$1 kind=$2 seconds=$5 expected=$6 process="$7[@]" earlier=$8 node=$9 status name
    local shown=${10:-$9} checkout root directory changes secrets untracked runner interpreter startup options
    local script pins framework skip_status skip_texts unjudged
    if [[ $chosen != ' ' ]]; then
        [[ $chosen == *" $number "* ]] || return 0
    elif [[ $kind == more && -z $all$list ]]; then
        return 0
    fi
    if [[ -n $list ]]; then
        printf '%4d  %-11s  %s: %s\n' "$number" "$kind" "$shown" "$expected"
        return 0
    elif [[ $kind == quarantined && -z $include_quarantined ]]; then
        not_run=$((not_run + 1))
        return 0
    fi

    "$3"
    pin "$4"
    [[ -z $alone ]] || earlier=0
    set -- ${!process+"${!process}"}
    set -- "${@:1:earlier}" "$node"
    [[ -d $root ]] || usage_error "there is no folder $root: give the checkout's path"
    add_untracked
    [[ -d $directory ]] || directory=$checkout
    for name in ${secrets[@]+"${secrets[@]}"} ${kept[@]+"${kept[@]}"}; do
        changes+=("+$name")
    done

    printf '\n=== step %d: %s\n=== expected: %s\n' "$number" "$shown" "$expected"
    "$runner" "$@"
    status=$?
    case $status in
    0) name="passed" ;;
    124) name="FAILED AGAIN: hung for $seconds s, exit 124" ;;
    12[5-7]) name="proves nothing, since the test was skipped or could not be run or judged" status=125 ;;
    1[3-5][0-9]) name="FAILED AGAIN: SIG$(kill -l "$status"), exit $status" ;;
    *) name="FAILED AGAIN: exit $status" ;;
    esac
    verdicts+=("step $number $name: $shown")
    ((status == 0 || (worst != 0 && worst != 125))) || worst=$status
}

{{steps}}

[[ -z $list ]] || exit 0
printf '\n'
((not_run == 0)) ||
    echo "Steps not run because they can crash this host: $not_run. Use --include-quarantined."
((${#verdicts[@]})) || usage_error "no step was run: see --list"
printf '%s\n' "${verdicts[@]}"
exit "$worst"
