# The experiments of the GAMBID thesis; docs/thesis.md describes them.
#   make reproduce-thesis                the simulated scenes, and figures 3.2 and 3.3
#   make reproduce-thesis REAL=FOLDER    also CNR and ratio images for the real images in FOLDER
#   make thesis-docs                     put the measured tables into docs/thesis.md

THESIS := $(OUT)/thesis
THESIS_WORK := $(THESIS)/work
THESIS_SCENES ?= texture structure
THESIS_LEVELS ?= N1 N2 N3 N4 N5 N6 N7 N8
THESIS_METHODS := lee gamma-map srad bm3d genlik gambid-2010 gambid
THESIS_CONFIG := configs/thesis/experiment.yaml
THESIS_SCRIPT := $(PYTHON) -m benchmarks.thesis

# A case is one noisy image. The real ones are known only once FOLDER has been searched, so a second make runs them.
THESIS_CASES := $(foreach scene,$(THESIS_SCENES),$(THESIS_LEVELS:%=$(scene)-%))
THESIS_REAL_CASES := $(if $(THESIS_REAL_LIST),$(shell cat $(THESIS_REAL_LIST)))
THESIS_SCORES := $(THESIS_CASES:%=$(THESIS_WORK)/scores/%.json)
THESIS_PAGES := $(patsubst %,$(THESIS)/%.html,$(filter %-N4 %-N8,$(THESIS_CASES)))

thesis_code = $(wildcard $(foreach package,$1,gambid_cli/$(package)/*.py))
thesis_scene = $(firstword $(subst -, ,$1))
thesis_level = $(lastword $(subst -, ,$1))
thesis_results = $(THESIS_WORK)/noisy/$1.tif $(THESIS_METHODS:%=$(THESIS_WORK)/results/%/$1.tif)
# At the levels with additive noise, a method takes its -additive file if it has one.
thesis_additive = $(if $(filter $(addprefix %-,N5 N6 N7 N8),$(filter $(THESIS_CASES),$2)),configs/thesis/$1-additive.yaml)
thesis_config = $(or $(wildcard $(call thesis_additive,$1,$2)),configs/thesis/$1.yaml)

.PHONY: reproduce-thesis thesis-real thesis-docs
reproduce-thesis: $(THESIS)/tables.md $(THESIS)/plots.png $(THESIS)/figure-3.2.png $(THESIS)/figure-3.3.png \
		$(THESIS_PAGES) $(if $(REAL),thesis-real)
	@cat $(THESIS)/tables.md $(if $(REAL),$(THESIS)/real.md)
	@echo; echo "The tables, plots and pages are in $(THESIS).$(if $(REAL),, Add REAL=FOLDER for your own real images.)"

thesis-real: | $(ENV)
	$(THESIS_SCRIPT).real "$$REAL" $(THESIS_WORK)
	$(MAKE) --no-print-directory -f $(firstword $(MAKEFILE_LIST)) THESIS_REAL_LIST=$(THESIS_WORK)/real.txt $(THESIS)/real.md

thesis-docs: $(THESIS)/tables.md
	$(PYTHON) -m benchmarks.doc_table docs/thesis.md thesis $<

$(THESIS)/tables.md: $(THESIS_SCORES) benchmarks/thesis/tables.py benchmarks/thesis/published.csv
	$(THESIS_SCRIPT).tables simulated $(THESIS_SCORES) $@

$(THESIS)/plots.png: $(THESIS_SCORES) benchmarks/thesis/plots.py benchmarks/thesis/published.csv
	$(THESIS_SCRIPT).plots $(THESIS_SCORES) $@

$(THESIS)/real.md: $(THESIS_REAL_CASES:%=$(THESIS_WORK)/scores/%.json) $(THESIS_REAL_CASES:%=$(THESIS)/%.html) \
		$(THESIS_REAL_LIST) benchmarks/thesis/tables.py
	$(THESIS_SCRIPT).tables real $(filter %.json,$^) $@

$(THESIS)/figure-3.%.png: benchmarks/thesis/figures.py $(call thesis_code,methods/gambid) | $(ENV)
	$(THESIS_SCRIPT).figures 3.$* $@

$(THESIS_SCENES:%=$(THESIS_WORK)/clean/%.tif): $(THESIS_WORK)/clean/%.tif: $(THESIS_CONFIG) $(call thesis_code,simulate) | $(ENV)
	$(GAMBID) synth -c $< --scene $* --clean-out $@ -o $(THESIS_WORK)/one-look/$*.tif --overwrite -q

# $1 is the case.
define thesis_simulated
$(THESIS_WORK)/noisy/$1.tif: $(THESIS_CONFIG) $(call thesis_code,simulate) | $(ENV)
	$(GAMBID) synth -c $$< --scene $(call thesis_scene,$1) --level $(call thesis_level,$1) -o $$@ --overwrite -q

$(THESIS_WORK)/flat/$1.json: $(THESIS_WORK)/noisy/$1.tif configs/thesis/flat-$(call thesis_scene,$1).yaml
	$(GAMBID) evaluate $$< --noisy $$< --regions $$(word 2,$$^) -o $$@

$(THESIS_WORK)/scores/$1.json $(THESIS)/$1.html: $(THESIS_WORK)/clean/$(call thesis_scene,$1).tif \
		$(call thesis_results,$1) $(call thesis_code,metrics report)
	$(GAMBID) evaluate -c $(THESIS_CONFIG) $(call thesis_results,$1) --reference $$< --noisy $$(word 2,$$^) -o $$@
endef

define thesis_real
$(THESIS_WORK)/flat/$1.json: $(THESIS_WORK)/noisy/$1.tif $(call thesis_code,metrics report)
	$(GAMBID) evaluate $$< --noisy $$< --bands 1 -o $$@

$(THESIS_WORK)/scores/$1.json $(THESIS)/$1.html: $(call thesis_results,$1)
	$(GAMBID) evaluate $$^ --noisy $$< --bands 1 -o $$@
endef

# $1 is the method, $2 the case. The settings file is all that is needed to run it again.
define thesis_denoised
$(THESIS_WORK)/settings/$1/$2.yaml: $(call thesis_config,$1,$2) $(THESIS_WORK)/flat/$2.json benchmarks/thesis/settings.py
	$(THESIS_SCRIPT).settings $$< $$(word 2,$$^) $$@

$(THESIS_WORK)/results/$1/$2.tif: $(THESIS_WORK)/settings/$1/$2.yaml \
		$(wildcard gambid_cli/*/*/weights.npz) \
		$(call thesis_code,noise noise/estimate methods $(if $(filter gambid%,$1),methods/gambid methods/network,methods/local methods/$1))
	$(GAMBID) denoise -c $$< $(THESIS_WORK)/noisy/$2.tif --bands 1 -o $$@ --overwrite -q
endef

$(foreach case,$(THESIS_CASES),$(eval $(call thesis_simulated,$(case))))
$(foreach case,$(THESIS_REAL_CASES),$(eval $(call thesis_real,$(case))))
$(foreach case,$(THESIS_CASES) $(THESIS_REAL_CASES),\
	$(foreach method,$(THESIS_METHODS),$(eval $(call thesis_denoised,$(method),$(case)))))
