# For tens of thousands of pairs on a laptop: small models, each fine-tuned from one baseline and serving every k.
# Further seeds show how much of a gain is the luck of one training, which the bootstrap cannot.
SYSTEMS = offline+seed-2 offline+seed-3 full distil pseudo fixed+nat-fixed align align+nat align+at-0.25-fixed \
    optimal optimal-2+nat-fixed optimal+nat-fixed optimal+nat-fixed+seed-2 optimal+nat-fixed+seed-3
KS = 4 6 8
ONE_MODEL = 4,6,8
ONE_K = 4
FINE_TUNE = yes
TEACHER = --size small --steps 1400 --validate-every 700
BASELINE = --lr 0.004 --steps 600 --validate-every 600
REFINER = --steps 900 --validate-every 900
REFINER_CORPUS =
STUDENT = --dropout 0.1 --steps 300 --validate-every 300
CANDIDATES = 20000
ADDED = 1
REFINE =
SCORER =
FILTER =
ENCODER = sentence-transformers/LaBSE
MEASURED = 1000
