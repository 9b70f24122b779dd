"""`python train.py ...` is `dsie train ...`."""

import sys

from dsie_torch.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
