#!/bin/sh
# Usage: unpack-hip7.sh FOLDER [PACKAGE...]
# HIP 7 is only in Debian experimental, and needs a newer glibc than this system's. This unpacks it
# with all that it depends on into FOLDER/usr, which the tests lay over /usr in a mount namespace.
set -eu
folder=$1
shift
apt=$(mktemp -d)
trap 'rm -rf "$apt"' EXIT
mkdir -p "$apt/lists/partial" "$apt/archives/partial" "$apt/unpacked"
touch "$apt/status"

mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' | grep -v security | head -n 1)
for suite in sid experimental; do
    echo "deb [trusted=yes] $mirror $suite main"
done > "$apt/sources.list"
cat > "$apt/apt.conf" <<END
Dir::Etc::SourceList "$apt/sources.list";
Dir::Etc::SourceParts "-";
Dir::State::Lists "$apt/lists";
Dir::State::status "$apt/status";
Dir::Cache "$apt";
APT::Sandbox::User "$(id -un)";
END

apt-get -c "$apt/apt.conf" -qq update 2> "$apt/log" || { cat "$apt/log" >&2; exit 1; }
apt-get -c "$apt/apt.conf" -qq install --download-only --no-install-recommends -t experimental \
    libamdhip64-7 libhiprtc7 libhiprtc-builtins7 "$@"
find "$apt/archives" -name '*.deb' -exec dpkg-deb --extract {} "$apt/unpacked" \;
mkdir -p "$folder"
mv "$apt/unpacked/usr" "$folder/usr.part"
mv "$folder/usr.part" "$folder/usr"
