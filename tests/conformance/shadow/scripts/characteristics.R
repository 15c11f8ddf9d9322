library(tableone)
d <- survival::pbc[281:340, c("age", "sex", "bili", "chol", "stage", "hepato", "trt")]
d$arm <- c("b", "A")[d$trt]

table <- CreateTableOne(c("age", "sex", "chol", "stage"), "arm", d, "stage", addOverall = TRUE)
print(table, nonnormal = "chol", exact = "stage", smd = TRUE, printToggle = FALSE)
CreateTableOne(data = d, factorVars = "hepato", includeNA = TRUE)
CreateContTable(c("age", "bili"), c("arm", "hepato"), d)
CreateCatTable("hepato", "sex", d, test = FALSE)
d$sex <- factor(d$sex, c("m", "f", "other"))
CreateTableOne("sex", "trt", d) # known deviation
