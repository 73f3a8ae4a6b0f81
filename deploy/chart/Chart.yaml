apiVersion: v2
name: ranchshim
description: One Rancher instance, from the stock image, that can share a node with others
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.19.0-0"
