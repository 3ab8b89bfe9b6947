export const runCard = () => undefined;
