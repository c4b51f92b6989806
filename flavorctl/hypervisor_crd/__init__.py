"""Read the Hypervisor objects of Kubernetes (kvm.cloud.sap/v1) as a cloud's hosts and aggregates.

schema.py declares the fields, objects.py reads a file of objects, and cloud.py joins the objects into a cloud.
"""
