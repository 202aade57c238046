#!/usr/bin/env bash
# The rest of the method on the synthetic sample, with tiny models. `make demo` runs this after run.sh.
set -euo pipefail
cd build/demo
rm -rf models

show() {
    printf '\n$ %s\n' "$1"
    bash -euo pipefail -c "$1"
}

show 'head -n 4700 sample.tsv | cut -f1,2 > train.tsv; tail -n 300 sample.tsv | cut -f1,2 > test.tsv'
show 'mr-waitk-train --size tiny train.tsv'
show 'mr-nat-train --init models/waitk --steps 400 train.tsv'
show 'mr-align train.tsv | mr-chunk | mr-reorder --changed | sed -n 1,600p > drafts.tsv'
show 'mr-refine --alpha 0.25 --prefix fixed,free --unique drafts.tsv > refined.tsv'
show 'mr-filter-bertscore --model distilbert-base-multilingual-cased refined.tsv > kept.tsv'
show 'mr-cut --raw source,ref,target kept.tsv | sed -n 1,2p | tr "\t" "\n"'
show 'cat train.tsv kept.tsv | mr-waitk-train -k 4 --init models/waitk --steps 300 -o models/mixed'
show 'mr-translate --model models/mixed test.tsv | mr-score | grep -E "^(bleu|chrf|laal) "'
printf '\nThe language is a toy, so these scores say nothing about the method. The files are in build/demo.\n'
show 'echo "my young teacher borrowed this map ." | mr-translate --model models/mixed --live --json'
printf '\nTo see your own typing translated: mr-translate --model build/demo/models/mixed --live\n'
