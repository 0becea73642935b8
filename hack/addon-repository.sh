#!/usr/bin/env bash
# Writes one version of the addon into a clusterctl local repository, and a clusterctl configuration that names it.
# It compiles nothing. KUBECTL is the kubectl whose kustomize is used.
set -euo pipefail

fail() {
  echo "addon-repository: $*" >&2
  exit 1
}

[ $# -eq 3 ] || fail "usage: $0 VERSION IMAGE DIST"
version=$1 image=$2 dist=$3
kubectl=${KUBECTL:-kubectl}
checkout=$(cd "$(dirname "$0")/.." && pwd)

number='(0|[1-9][0-9]*)'
[[ $version =~ ^v$number\.$number\.$number(-[0-9A-Za-z.-]+)?$ ]] ||
  fail "VERSION is '$version', and must look like v0.1.0 or v0.1.0-rc.1"
grep -q "major: ${BASH_REMATCH[1]}, minor: ${BASH_REMATCH[2]}," "$checkout/hack/metadata.yaml" ||
  fail "hack/metadata.yaml has no release series for $version; add one"
# clusterctl refuses an image without a registry.
[[ $image =~ ^(localhost|[a-z0-9-]+(\.[a-z0-9-]+)+|[a-z0-9.-]+:[0-9]+)(/[a-z0-9][a-z0-9._-]*)+$ ]] ||
  fail "IMAGE is '$image', and must be REGISTRY/NAME with no tag, such as registry.example.com/decant"
command -v "$kubectl" >/dev/null || fail "$kubectl was not found; install kubectl, or set KUBECTL to its path"

components=$("$kubectl" kustomize "$checkout/config/default" | sed "s|image: localhost/decant:.*|image: $image:$version|")
[[ $components == *"image: $image:$version"* ]] || fail "config/default does not name the image localhost/decant"

repository=$dist/addon-decant/$version
mkdir -p "$repository"
repository=$(cd "$repository" && pwd)
printf '%s\n' "$components" >"$repository/addon-components.yaml"
cp "$checkout/hack/metadata.yaml" "$repository/metadata.yaml"
cat >"$dist/clusterctl.yaml" <<END
providers:
  - name: decant
    type: AddonProvider
    url: "$repository/addon-components.yaml"
END
echo "Wrote $dist/addon-decant/$version and $dist/clusterctl.yaml"
