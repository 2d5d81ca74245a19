# The experiments of the GLR poster; docs/poster.md describes them.
#   make reproduce-poster                        on scikit-image's photographs
#   make reproduce-poster POSTER_ATOMS=IMAGE     take the 196 atoms from this image, such as Barbara
#   make reproduce-poster POSTER_CLEAN=FOLDER    denoise the clean grey images in FOLDER, or those that a glob names

POSTER := $(OUT)/poster
POSTER_CODE := $(wildcard benchmarks/poster/*.py gambid_cli/matching/*.py gambid_cli/noise/*.py gambid_cli/simulate/*.py) gambid_cli/methods/glr.py
export POSTER_ATOMS POSTER_CLEAN

.PHONY: reproduce-poster poster-always
reproduce-poster: $(POSTER)/detection.md $(POSTER)/denoising.md
	@cat $^
	@echo "The tables and figures are in $(POSTER)."

# A note of which images were asked for, rewritten only when that changes.
$(POSTER)/POSTER_%.txt: poster-always
	@mkdir -p $(@D)
	@printenv POSTER_$* | cmp -s - $@ || { printenv POSTER_$* || true; } > $@

$(POSTER)/detection.md: configs/poster/detection.yaml $(POSTER)/POSTER_ATOMS.txt $(POSTER_CODE) | $(ENV)
	$(PYTHON) -m benchmarks.poster.detection $< $(POSTER) $(if $(POSTER_ATOMS),"$$POSTER_ATOMS")

$(POSTER)/denoising.md: configs/poster/denoising.yaml $(POSTER)/POSTER_CLEAN.txt $(POSTER_CODE) | $(ENV)
	$(PYTHON) -m benchmarks.poster.denoising $< $(POSTER) $(if $(POSTER_CLEAN),"$$POSTER_CLEAN")
