#!/bin/sh
# usage: licences.sh FOLDER LINKER_FLAGS PACKAGE...
# Writes FOLDER/copyright and FOLDER/licences, from what Debian says of each embedded package.
set -eu
folder=$1 flags=$2
shift 2

mkdir -p "$folder/licences"
{
    echo "outlast has these libraries built in. Their terms are in licences/, and"
    echo "\`apt-get source NAME=VERSION\` gets the source of each."
    echo
    for package; do
        source=$(dpkg-query -W -f '${source:Package}=${source:Version}\n' "$package" | head -n 1)
        cp "/usr/share/doc/$package/copyright" "$folder/licences/${source%=*}"
        echo "  $source"
    done
    echo
    echo "nettle and libcsv are used under the GNU LGPL. To use other builds of them, link"
    echo "lib/outlast/outlast.o again:"
    echo
    echo "  cc -pthread -o outlast outlast.o $flags"
} > "$folder/copyright"

# Debian's notices only point at the longer licences. The third LGPL is an addition to the GPL.
for licence in GPL-3 $(grep -oh 'common-licenses/[-A-Za-z0-9.]*[A-Za-z0-9]' "$folder"/licences/*); do
    cp "/usr/share/common-licenses/${licence#*/}" "$folder/licences/"
done
