"""Read the Hypervisor objects of Kubernetes (kvm.cloud.sap/v1) as a cloud's hosts and aggregates."""
