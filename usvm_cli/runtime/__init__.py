"""The machine that a job runs on: its threads, any GPU, its memory and its clock."""

from usvm_cli.runtime.forking import fork_safe, load
from usvm_cli.runtime.job import Job, predicting
from usvm_cli.runtime.monitor import Monitor, Progress
from usvm_cli.runtime.parallel import parallel_map, tasks
from usvm_cli.runtime.scratch import scratch
