"""Speed, memory and accuracy beside other programs. docs/performance.md has the results."""
