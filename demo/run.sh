#!/usr/bin/env bash
# The main job on the files $SRC and $TGT, or on the synthetic sample. `make demo` runs this.
set -euo pipefail
out=build/demo
mkdir -p $out

if [ -z "${SRC:-}${TGT:-}" ]; then
    echo "Input: 5,000 synthetic English-Japanese pairs, generated from a small grammar."
    python demo/sample.py >$out/sample.tsv
    SRC=$out/sample.en TGT=$out/sample.ja known=$out/sample.tsv
    cut -f1 $known >$SRC
    cut -f2 $known >$TGT
elif [ ! -r "${SRC:-}" ] || [ ! -r "${TGT:-}" ]; then
    echo "demo: SRC and TGT must name two readable files, with a sentence on each line" >&2
    exit 2
elif [[ $SRC == *.gz || $TGT == *.gz ]]; then
    echo "demo: paste cannot join compressed files; unpack SRC and TGT first" >&2
    exit 2
fi

echo "\$ paste $SRC $TGT | mr-align | mr-chunk | mr-reorder"
trap 'rm -f $out/partial.tsv' EXIT
paste -- "$SRC" "$TGT" | mr-align | mr-chunk | mr-reorder >$out/partial.tsv
mv $out/partial.tsv $out/monotonic.tsv

printf '\nWhole phrases move and no word is changed, so the results are drafts, rough at the seams.\n'
echo "These are the first that pass the filter's test of fluency; it drops those that are tangled."
sed -n 1,2000p $out/monotonic.tsv | mr-filter-bertscore --no-bertscore --min-fluency 0.8 2>/dev/null |
    mr-cut --raw source,ref,target 2>/dev/null | LC_ALL=C awk -F'\t' '
    $2 != "" && $2 != $3 && shown++ < 5 {
        gsub(/[\001-\010\013-\037\177]/, "?")  # the corpus must not drive the terminal
        printf "\nsource  %s\nbefore  %s\nafter   %s\n", $1, $2, $3
    }
    END { if (!shown) print "\nNo pair was reordered." }'

if [ -n "${known:-}" ]; then
    printf "\nThe aligner's links against those that the grammar knows:\n"
    paste "$SRC" "$TGT" | mr-align 2>/dev/null | mr-aer $known 2>/dev/null | sed -n 1,3p
fi
printf '\nAll pairs are in %s. To use the commands: . .venv/bin/activate\n' $out/monotonic.tsv
