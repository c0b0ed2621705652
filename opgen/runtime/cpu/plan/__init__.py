"""From a job to the steps of a call: its blocks, its tasks and its kernels' variants."""
