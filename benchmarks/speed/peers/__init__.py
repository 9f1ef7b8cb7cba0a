"""The stacks that we are compared with, each as a competent user would write it."""
