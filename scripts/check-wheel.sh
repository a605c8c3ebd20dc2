#!/usr/bin/env bash
# Build the last commit's sdist and, from it, a repaired Linux wheel; test that wheel as a user
# with no compiler gets it; and leave both in dist/.
set -euo pipefail
usage="usage: $0 [--python PYTHON] [--oldest] [--wheel FILE] [-- PYTEST_ARGUMENTS]
  --python  the interpreter to build and test with (default: python3)
  --oldest  test with the oldest version of every dependency that pyproject.toml declares
  --wheel   test this repaired wheel instead of building one"

python=python3 resolution=highest wheel=
while (($#)); do
  case $1 in
    --python) python=${2:?$usage}; shift 2 ;;
    --oldest) resolution=lowest-direct; shift ;;
    --wheel) wheel=$(realpath "${2:?$usage}"); shift 2 ;;
    --) shift; break ;;
    *) echo "$usage" >&2; exit 2 ;;
  esac
done

root=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"$python" -m venv "$scratch/tools"
"$python" -m venv --without-pip "$scratch/env"
cd "$scratch"
export PATH="$scratch/tools/bin:$PATH"
pip install --quiet uv auditwheel patchelf abi3audit

uv build --quiet --python tools --sdist --out-dir built "$root"
mkdir source
tar -xzf built/*.tar.gz -C source --strip-components=1
if [[ -z $wheel ]]; then
  uv build --quiet --python tools --wheel --out-dir built source
  auditwheel repair --strip --wheel-dir repaired built/*.whl
  wheel=$(realpath repaired/*.whl)
fi

echo "Checking the contents of ${wheel##*/}"
python -m zipfile --extract "$wheel" unpacked
abi3audit --strict "$wheel"
ls unpacked/srmvec.libs/libgomp* unpacked/*.dist-info/licenses/licenses/libgomp.txt
# The package is its sources, with each .pyx compiled, and nothing else.
diff <(cd source && find srmvec -type f ! -name meson.build ! -name '*.pxd' | sort) \
  <(cd unpacked && find srmvec -type f ! -name '_cyutility.*' | sed -E 's/\.abi3\.so$/.pyx/' | sort)
rm -r source/srmvec

install() { uv pip install --quiet --python "$scratch/env" --only-binary :all: "$@"; }
as_user() { PATH="$scratch/env/bin" "$@"; }
if lscpu=$(command -v lscpu); then
  ln -s "$lscpu" env/bin # joblib warns if it cannot count the cores
fi

echo "Checking the core alone"
install --resolution "$resolution" --requirements source/pyproject.toml "$wheel"
as_user python source/scripts/check_core.py

echo "Checking with every extra"
install --resolution "$resolution" --requirements source/pyproject.toml --extra test "$wheel"
as_user srmvec demo
(cd source && as_user pytest "$@")

mkdir -p "$root/dist"
cp built/*.tar.gz "$root/dist"
[[ $wheel -ef $root/dist/${wheel##*/} ]] || cp "$wheel" "$root/dist"
