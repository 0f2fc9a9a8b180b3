/* A library that a driver needs. It has one variable, with the name OFFERS. */
int OFFERS;
