# usvm train --config configs/usvm.yaml
# Blank scans show the model what the scanner's streaks look like.
data: ../data/digits.txt
universum: ../data/blanks.txt
model: usvm
universum_cost: auto
