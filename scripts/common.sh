# What the scripts share. Sourcing it moves to the root of the repository.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build_dir=build/package
venv=.venv
libraries=(libcli11-dev libflatbuffers-dev libfmt-dev libgraphicsmagick1-dev libhdf5-dev libinih-dev libpcre2-dev
  libprotozero-dev libsndfile1-dev libstb-dev libutf8proc-dev libzip-dev nlohmann-json3-dev opencl-c-headers)

# Installs those of the named Debian packages that are missing.
apt_install() {
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
}

# Installs a file of requirements/ into $venv, which it makes first and puts on the PATH.
pip_install() {
  apt_install ca-certificates python3-dev python3-venv
  [[ -x $venv/bin/pip ]] || /usr/bin/python3 -m venv "$venv"
  [[ $PATH == "$PWD/$venv/bin:"* ]] || PATH=$PWD/$venv/bin:$PATH
  pip install --quiet --disable-pip-version-check -r "requirements/$1.txt"
}

# Builds Hone, and installs the command and the module into .venv. The argument, ON or OFF, is for the C++ tests.
# The build folder is kept, so that a later call compiles only what has changed.
install_hone() {
  apt_install g++ cmake ninja-build "${libraries[@]}"
  pip_install build
  echo "Building Hone; the first time takes some minutes."
  pip install --quiet --disable-pip-version-check --no-build-isolation --no-deps --force-reinstall . \
    --config-settings=build-dir="$build_dir" --config-settings=cmake.define.HONE_TESTS="$1"
}
