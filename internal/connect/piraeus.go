package connect

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var linstorClusterKind = schema.GroupVersionKind{Group: "piraeus.io", Version: "v1", Kind: "LinstorCluster"}

// apiTLS is the part of a LinstorCluster's spec.apiTLS that concerns clients.
type apiTLS struct {
	ClientSecretName string      `json:"clientSecretName"`
	CAReference      caReference `json:"caReference"`
}

type caReference struct {
	Kind     string `json:"kind"`
	Name     string `json:"name"`
	Key      string `json:"key"`
	Optional bool   `json:"optional"`
}

// piraeusTLS returns the zero value, which means the defaults, if there is no LinstorCluster to be seen.
func (w *workload) piraeusTLS(ctx context.Context) (apiTLS, error) {
	var clusters unstructured.UnstructuredList
	clusters.SetGroupVersionKind(linstorClusterKind.GroupVersion().WithKind(linstorClusterKind.Kind + "List"))
	if err := w.reader.List(ctx, &clusters); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return apiTLS{}, fmt.Errorf("listing LinstorClusters: %w", err)
	}
	var settings apiTLS
	for _, cluster := range clusters.Items {
		if fields, found, _ := unstructured.NestedMap(cluster.Object, "spec", "apiTLS"); found {
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &settings); err != nil {
				return apiTLS{}, fmt.Errorf("reading spec.apiTLS of LinstorCluster %s: %w", cluster.GetName(), err)
			}
			break
		}
	}
	return settings, nil
}

// referencedCA returns "" for an optional CA that is not there.
func (w *workload) referencedCA(ctx context.Context, namespace string, ref caReference) (string, error) {
	object, kind, key := client.ObjectKey{Namespace: namespace, Name: ref.Name}, cmp.Or(ref.Kind, "Secret"), cmp.Or(ref.Key, caKey)
	var ca string
	var err error
	if kind == "ConfigMap" {
		var configMap corev1.ConfigMap
		err = w.reader.Get(ctx, object, &configMap)
		ca = configMap.Data[key]
	} else {
		var secret corev1.Secret
		err = w.reader.Get(ctx, object, &secret)
		ca = string(secret.Data[key])
	}
	switch {
	case client.IgnoreNotFound(err) != nil:
		return "", fmt.Errorf("reading LINSTOR's CA from %s %s: %w", kind, object, err)
	case ca == "" && !ref.Optional:
		return "", fmt.Errorf("the LinstorCluster's apiTLS.caReference names key %s of %s %s, which does not exist", key, kind, object)
	}
	return ca, nil
}
