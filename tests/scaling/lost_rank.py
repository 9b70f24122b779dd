"""`dsie train`, whose first rank is killed in its first life, between two checkpoints."""

import os
import signal
import sys

from dsie_torch.cli.main import main
from dsie_torch.training.run_folder import RunFolder

whole = RunFolder.checkpointed


def cut_short(folder, learner, seconds):
    print("from epoch", len(learner.reports) + 1, flush=True)
    for report in whole(folder, learner, seconds):
        if report.epoch == 2 and os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
            signal.raise_signal(signal.SIGKILL)
        yield report


if __name__ == "__main__":
    RunFolder.checkpointed = cut_short
    main(["train", *sys.argv[1:]])
