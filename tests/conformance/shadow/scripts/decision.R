library(survival)
library(dcurves)
biopsies <- head(df_binary, 150)
biopsies$marker[3] <- NA
biopsies$result <- factor(biopsies$cancer, labels = c("negative", "positive"))
followed <- head(df_surv, 200)
at <- c(0.3, 0.1, 0.2)

curve <- dca(cancer ~ cancerpredmarker + famhistory, biopsies, thresholds = at, label = list(famhistory = "Family"))
standardized_net_benefit(net_intervention_avoided(curve, nper = 100))
dca(result ~ marker + famhistory, biopsies, thresholds = c(0, 0.2, 1), as_probability = "marker", harm = list(marker = 0.03))
dca(result ~ marker, biopsies, thresholds = 0.2, as_probability = "marker", harm = list(marker = 0.03))
dca(casecontrol ~ cancerpredmarker, df_case_control, thresholds = at, prevalence = 0.15)
dca(Surv(ttcancer, cancer) ~ cancerpredmarker, followed, thresholds = at, time = 1)
dca(Surv(ttcancer, cancer_cr) ~ cancerpredmarker, followed, thresholds = 0.1, time = 1)
test_consequences(cancer ~ cancerpredmarker + famhistory, biopsies, thresholds = c(0, 0.25))

dca(cancer ~ round(cancerpredmarker, 1), biopsies, thresholds = 0.1 * 3) # known deviation
dca(Surv(ttcancer, cancer) ~ cancerpredmarker, followed, thresholds = c(0.1, 0.7), time = 0.1) # known deviation
backwards <- dca(Surv(ttcancer, cancer) ~ marker, followed, thresholds = 0.2, time = 1, as_probability = "marker") # known deviation
net_intervention_avoided(backwards) # known deviation
test_consequences(Surv(ttcancer, cancer) ~ cancerpredmarker, followed, thresholds = 0.2, time = 1) # not run: binary
