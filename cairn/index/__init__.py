"""Search over texts, by keyword and by meaning. It sees `path -> text` and knows nothing of memories."""

import os

# Read when numpy loads. A pool of BLAS threads takes longer to start than a search takes to run.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
