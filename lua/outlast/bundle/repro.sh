#!/usr/bin/env bash
set -u

usage() {
    cat <<'END'
Usage: repro.sh [OPTION...] [CHECKOUT]

Runs tests that went wrong again with plain pytest, each step in a process of its own and in the
environment of their run. CHECKOUT holds the tests; without it, they are where they were then.

  --list                  Print the steps, and run none.
  --step N                Run only this step. Repeatable.
  --all                   Run every test, and not just the examples of each kind of failure.
  --alone                 Leave out the tests that ran before a failure in its process.
  --include-quarantined   Run the steps too that wedged a GPU or took their host down.
  --python PATH           The interpreter with pytest: $PYTHON, or the run's own, or python3.
  --gpus LIST             The GPUs to use, as in ROCR_VISIBLE_DEVICES: the first.
  --keep NAME             Leave a variable as it is in this shell, such as PATH. Repeatable.

Exits 0 if all that was run passed. Otherwise it exits as the first step that did not: 1 for a
failed test, 128+N for signal N, 124 for a hang. 64 is wrong usage.
END
}

refuse() {
    printf 'repro.sh: %s\n' "$1" >&2
    exit 64
}

given='' python=${PYTHON:-} gpus=${ROCR_VISIBLE_DEVICES:-} chosen=' ' kept=()
list='' all='' alone='' risky=''
while (($#)); do
    case $1 in
    --step | --python | --gpus | --keep) (($# > 1)) || refuse "$1 takes a value" ;;
    esac
    case $1 in
    -h | --help) usage && exit ;;
    --list) list=1 ;;
    --all) all=1 ;;
    --alone) alone=1 ;;
    --include-quarantined) risky=1 ;;
    --step) chosen+="$2 " && shift ;;
    --python) python=$2 && shift ;;
    --gpus) gpus=$2 && shift ;;
    --keep) kept+=("$2") && shift ;;
    -*) refuse "there is no option $1: see --help" ;;
    *)
        [[ -z $given ]] || refuse "give one checkout, not two"
        given=$(CDPATH='' cd -- "$1" && pwd) || refuse "there is no folder $1"
        ;;
    esac
    shift
done

# Bash can set no core limit of one byte, and has no deadlines. With a limit of zero, HIP 7 would
# neither print a fault nor abort, and a piped core_pattern would dump all the same.
read -r -d '' launcher <<'END'
import fnmatch, os, resource, signal, subprocess, sys

seconds, count = int(sys.argv[1]), int(sys.argv[2])
changes, arguments = sys.argv[3 : 3 + count], sys.argv[3 + count :]
variables, exported = dict(os.environ), dict(os.environ)
for change in changes:
    order, (name, _, value) = change[0], change[1:].partition("=")
    for each in fnmatch.filter(list(variables), name) if order == "-" else [name]:
        variables.pop(each, None)
    if order == "=":
        variables[name] = value
    elif order == "+" and name in exported:
        variables[name] = exported[name]
hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
resource.setrlimit(resource.RLIMIT_CORE, (1 if hard else 0, hard))
variables["HSA_DISABLE_COREDUMP_ON_EXCEPTION"] = "1"
if not hard:
    variables["HIP_SKIP_ABORT_ON_GPU_ERROR"] = "0"

for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
    signal.signal(number, lambda number, _: sys.exit(128 + number))
command = [sys.executable, "-u", "-m", "pytest"] + arguments
child = subprocess.Popen(command, env=variables, stdin=subprocess.DEVNULL, start_new_session=True)
try:
    status = child.wait(seconds)
except subprocess.TimeoutExpired:
    status = 124
finally:
    try:
        os.killpg(child.pid, signal.SIGKILL)
    except ProcessLookupError:
        pass
sys.exit(status if status >= 0 else 128 - status)
END

trap 'exit 130' INT
verdicts=() worst=0 held=0
for number in $chosen; do
    [[ $number =~ ^[1-9][0-9]{0,8}$ ]] && ((number <= {{count}})) ||
        refuse "there is no step $number: see --list"
done

# Pins the next process to so many GPUs, as outlast does.
pin() {
    local tokens=() rocr='' hip='' index
    IFS=, read -r -a tokens <<<"$gpus"
    for ((index = 0; index < $1; index++)); do
        rocr+=,${tokens[index]:-$index} hip+=,$index
    done
    (($1 == 0)) || changes+=("=ROCR_VISIBLE_DEVICES=${rocr#,}" "=HIP_VISIBLE_DEVICES=${hip#,}")
}

# step NUMBER KIND SETUP GPUS SECONDS EXPECTED [EARLIER_TEST...] TEST
step() {
    local number=$1 kind=$2 seconds=$5 expected=$6 node=${!#} status name
    local checkout root directory interpreter changes secrets options
    if [[ $chosen != ' ' ]]; then
        [[ $chosen == *" $number "* ]] || return 0
    elif [[ $kind == more && -z $all$list ]]; then
        return 0
    fi
    if [[ -n $list ]]; then
        printf '%4d  %-11s  %s: %s\n' "$number" "$kind" "$node" "$expected"
        return 0
    elif [[ $kind == quarantined && -z $risky ]]; then
        held=$((held + 1))
        return 0
    fi

    "$3"
    pin "$4"
    shift 6
    [[ -z $alone ]] || set -- "$node"
    [[ -e $root/${node%%::*} ]] || refuse "there is no $root/${node%%::*}: give the checkout's path"
    [[ $node == *::* ]] || options+=(--collect-only)
    [[ -d $directory ]] || directory=$checkout
    [[ -x $interpreter ]] || interpreter=python3
    interpreter=$(command -v "${python:-$interpreter}") || refuse "give --python an interpreter"
    [[ $interpreter == /* ]] || interpreter=$PWD/$interpreter
    for name in ${secrets[@]+"${secrets[@]}"} ${kept[@]+"${kept[@]}"}; do
        changes+=("+$name")
    done
    for name; do
        options+=("$root/$name")
    done

    printf '\n=== step %d: %s\n=== expected: %s\n' "$number" "$node" "$expected"
    (cd -- "$directory" && exec "$interpreter" -I -c "$launcher" "$seconds" "${#changes[@]}" \
        "${changes[@]}" "${options[@]}")
    status=$?
    case $status in
    0) name="passed" ;;
    4 | 5) name="could not be run (pytest's exit $status)" ;;
    124) name="FAILED AGAIN: hung for $seconds s, exit 124" ;;
    1[3-5][0-9]) name="FAILED AGAIN: SIG$(kill -l "$status"), exit $status" ;;
    *) name="FAILED AGAIN: exit $status" ;;
    esac
    verdicts+=("step $number $name: $node")
    ((worst)) || worst=$status
}

{{steps}}

[[ -z $list ]] || exit 0
printf '\n'
((held == 0)) || echo "Steps that can take this host down, and need --include-quarantined: $held"
((${#verdicts[@]})) || refuse "no step was run: see --list"
printf '%s\n' "${verdicts[@]}"
exit "$worst"
