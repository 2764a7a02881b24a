"""The machine that a job runs on: its threads, its memory and its clock."""

from usvm_cli.runtime.forking import cached_property, fork_safe, load
from usvm_cli.runtime.job import Job
from usvm_cli.runtime.monitor import Monitor, Progress
from usvm_cli.runtime.parallel import core_count, parallel_map
from usvm_cli.runtime.scratch import scratch
