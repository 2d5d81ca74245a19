"""GenLik (Pizurica et al. 2003): wavelet shrinkage by a likelihood ratio that is learned from the image."""
