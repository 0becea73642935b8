#!/usr/bin/env bash
# Creates a kind management cluster with CAPD and decant, and a workload cluster, and runs this folder's specs on them.
# It has never been run to its end: see docs/contributing/compatibility.md. KEEP=1 leaves the clusters in place.
set -euo pipefail
cd "$(dirname "$0")/../.."

management=decant-e2e-management workload=decant-e2e
kubernetes=${KUBERNETES_VERSION:-v1.37.0}
cni=${CNI_MANIFEST:-https://raw.githubusercontent.com/projectcalico/calico/v3.29.1/manifests/calico.yaml}

fail() {
  echo "e2e-capd: $*" >&2
  exit 1
}

without="The same specs run without Docker in the lab: make test LABEL=addon"
command -v docker >/dev/null || fail "this needs Docker, which is not installed. $without"
docker info >/dev/null 2>&1 || fail "this needs a Docker engine, and none answers 'docker info'. $without"
[ "$(uname -s)" = Linux ] || fail "this needs Linux, where the host and the containers can reach each other"
command -v kind >/dev/null || fail "this needs kind v0.32.0 or later, which is not installed"
command -v kubectl >/dev/null || fail "this needs kubectl, which is not installed"
existing=$(kind get clusters 2>/dev/null)
for cluster in $management $workload; do
  if grep -qx "$cluster" <<<"$existing"; then
    fail "the cluster $cluster exists already; remove it with 'kind delete cluster --name $cluster'"
  fi
done

dir=$PWD/bin/capd-run version=v0.1.0 arch=$(go env GOARCH)
rm -rf "$dir"
make bin/clusterctl release DIST="$dir" VERSION=$version IMAGE=localhost/decant PLATFORMS= IMAGE_PLATFORMS="linux/$arch"
cluster_api=$(go list -C test/tools/cluster-api -m -f '{{.Version}}' sigs.k8s.io/cluster-api)
clusterctl() { bin/clusterctl --config "$dir/clusterctl.yaml" "$@"; }
# Nothing below may reach the cluster of the caller's own kubeconfig.
export KUBECONFIG=$dir/management.kubeconfig CLUSTER_TOPOLOGY=true

clean_up() {
  kubectl --namespace decant-system logs deployment/decant-manager >"$dir/manager.log" 2>&1 || true
  echo "decant's log and the kubeconfigs are in $dir"
  # CAPD labels its containers as kind does. Its manager goes first, or it would make them again.
  [ -n "${KEEP:-}" ] || kind delete clusters $management $workload
}
trap clean_up EXIT

kind create cluster --name $management --wait 5m --config - <<END
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
nodes:
  - role: control-plane
    extraMounts: [{hostPath: /var/run/docker.sock, containerPath: /var/run/docker.sock}]
END
kind load image-archive --name $management "$dir/decant-image_${version}_linux_$arch.tar"
clusterctl init --wait-providers --core "cluster-api:$cluster_api" --bootstrap "kubeadm:$cluster_api" \
  --control-plane "kubeadm:$cluster_api" --infrastructure "docker:$cluster_api" --addon decant:$version

clusterctl generate cluster $workload --infrastructure "docker:$cluster_api" --flavor development --target-namespace default \
  --kubernetes-version "$kubernetes" --control-plane-machine-count 1 --worker-machine-count 1 | kubectl apply --filename -
kubectl wait cluster/$workload --for condition=ControlPlaneInitialized --timeout 15m
clusterctl get kubeconfig $workload >"$dir/workload.kubeconfig"
kubectl --kubeconfig "$dir/workload.kubeconfig" apply --filename "$cni"
kubectl wait cluster/$workload --for condition=Available --timeout 15m

# The simulator runs on this host, which pods reach at the gateway of kind's network.
gateway=$(docker inspect --format '{{.NetworkSettings.Networks.kind.Gateway}}' $management-control-plane)
go test -count=1 -v -timeout=60m ./test/capd -ginkgo.v -capd-dir "$dir" -capd-cluster $workload -capd-host "$gateway"
