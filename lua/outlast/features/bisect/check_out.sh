# check_out SOURCE COPY COMMIT: makes COPY a checkout of that commit, with the submodules that SOURCE
# has. It borrows SOURCE's objects, and writes nothing there. Untracked files stay, so that a build
# can be incremental.
set -eu

check_out() (
    if [ ! -e "$2/.git/outlast-ready" ]; then
        rm -rf "$2"
        git clone --quiet --shared --no-checkout -- "$1" "$2"
        : > "$2/.git/outlast-ready"
    fi
    cd "$2"
    rm -f .git/index.lock .git/HEAD.lock # of a launch that was killed
    git cat-file -e "$3" 2> /dev/null || git fetch --quiet -- "$1" "$3"
    git checkout --quiet --force --detach --no-recurse-submodules "$3"
    git -c core.quotePath=false ls-tree -r -d HEAD | while read -r _ kind commit path; do
        if [ "$kind" = commit ] && [ -e "$1/$path/.git" ]; then
            check_out "$1/$path" "$2/$path" "$commit" < /dev/null
        fi
    done
)

check_out "$@"
