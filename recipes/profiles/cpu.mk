# For tens of thousands of pairs on a laptop: small models, each fine-tuned from one baseline and serving every k.
SYSTEMS = offline+seed-2 offline+seed-3 teacher distil align+paper phrase+mix-replace \
    phrase+nat-fixed+mix-replace phrase+nat-fixed+mix-replace+seed-2 phrase+nat-fixed+mix-replace+seed-3 \
    offline+adaptive phrase+nat-fixed+mix-replace+adaptive
KS = 3 5 7
ONE_MODEL = 3,5,7
ONE_K = 4
FINE_TUNE = yes
TEACHER = --steps 3000 --validate-every 3000
BASELINE = --lr 0.005 --steps 1000 --validate-every 1000
REFINER = --steps 1200 --validate-every 1200
REFINER_CORPUS =
STUDENT = --dropout 0.1 --steps 500 --validate-every 500
CANDIDATES = 20000
REPLACED =
ADDED = 1
REFINE =
SCORER =
FILTER =
ENCODER = sentence-transformers/LaBSE
MEASURED = 1000
LENGTH = 1
SIMILARITY = sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
